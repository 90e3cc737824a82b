"""Users' projects on disk, and what a build is given of them."""

import re
import subprocess
from pathlib import Path

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def write(folder, files):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def context():
    """The files that Docker's documented rules let through: the last line that matches decides."""
    lines = Path("deploy/Dockerfile.dockerignore").read_text().splitlines()
    rules = [
        (line[0] == "!", _regex(line.removeprefix("!"))) for line in lines if line[:1] not in "#"
    ]
    files = (path.as_posix() for path in Path().rglob("*") if path.is_file())
    return {
        file for file in files if [allows for allows, rule in rules if rule.fullmatch(file)][-1]
    }


def _regex(pattern):
    def piece(text):
        return _WILDCARDS.get(text) or (text if text[0] == "[" else re.escape(text[-1]))

    pieces = re.findall(r"\\.|\*\*/?|\[.*?\]|.", pattern)
    return re.compile("".join(map(piece, pieces)) + "(/.*)?")
