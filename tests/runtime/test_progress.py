import pytest

from artstvg_cli.core import progress
from artstvg_cli.runtime import hub


def test_a_log_gets_whole_lines_and_quick_work_none(capsys, monkeypatch):
    assert list(progress.progress("abc", "Counting", "letters")) == [*"abc"]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "LOG_EVERY_S", 0)
    list(progress.progress("abc", "Counting", "letters", miniters=1))
    told = capsys.readouterr().err
    assert "Counting: 2 of 3 letters, 00:00 left\n" in told and "\r" not in told


def test_a_download_says_what_is_coming_and_counts_its_bytes(roberta, tmp_path, capsys, caplog):
    from artstvg_cli.paper.config import ROBERTA

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        patch.setattr("artstvg_cli.runtime.download._FILES", ["merges.txt"])
        patch.setattr(progress, "LOG_EVERY_S", 0)
        hub.announce_downloads([ROBERTA])
        assert "GB of public models" in caplog.text
        with pytest.raises(hub.BackboneUnavailableError, match="only a part"):
            hub.backbone_folder(ROBERTA)
    assert "456kB of 456kB" in capsys.readouterr().err
