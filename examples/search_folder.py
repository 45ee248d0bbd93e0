"""Load the models once, and search a whole folder: python examples/search_folder.py DIR QUERY..."""

import sys

from artstvg_cli import Session

with Session() as session:
    for video in session.ground_folder(sys.argv[1], sys.argv[2:]):
        if video.error:
            print(video.error)
            continue
        for answer in video.result.results:
            for tube in answer.tubes:
                print(f"{video.path.name}: {answer.query}, {tube.start:.1f} to {tube.end:.1f} s")
