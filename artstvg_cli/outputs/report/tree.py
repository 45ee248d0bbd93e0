"""HTML is built as a tree, so that users' text can only ever be text."""

import re
from xml.etree.ElementTree import Element, SubElement

from artstvg_cli.core.text import one_line


def add(parent: Element, tag: str, text: str = "", /, **attributes: object) -> Element:
    """`class_` is `class`, and `data_card` is `data-card`."""
    names = (key.rstrip("_").replace("_", "-") for key in attributes)
    values = (one_line(str(value)) for value in attributes.values())
    child = SubElement(parent, tag, dict(zip(names, values, strict=True)))
    child.text = one_line(text)
    return child


def add_name(parent: Element, tag: str, name: str, /, **attributes: object) -> Element:
    """A file's name, which may break over lines only after a separator."""
    child = add(parent, tag, **attributes)
    for word in re.split(r"(?<=[/_])", one_line(name)):
        add(child, "span", word, class_="word")
    return child
