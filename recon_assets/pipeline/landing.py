"""Which files in the landing folder are a program's."""

import re

from recon_home.folders import FileInfo
from recon_home.home import Home
from recon_schemas.kinds import KINDS

SHARED = "_shared"
"""`landing/_shared/fbo/` takes statements for any number of programs."""

# Uploads in progress, editors' and systems' own files, and the markers that some senders put beside a file.
_NOT_DATA = re.compile(
    r"(^|/)[.~]|(^|/)(thumbs\.db|desktop\.ini|_success)$|(~|\.(tmp|temp|part|partial|filepart|crdownload|download"
    r"|upload|uploading|inprogress|swp|lock|done|ok|md5|sha256))$|\.(tmp|part|partial)\.[^/]*$",
    re.IGNORECASE,
)


def kind_of(name: str) -> str | None:
    """The kind of a path under the landing folder; None if it is not a finished file of any kind."""
    _, _, rest = name.partition("/")
    folder, _, file = rest.partition("/")
    return folder.lower() if folder.lower() in KINDS and file and not _NOT_DATA.search(file) else None


def misplaced(home: Home, program: str) -> list[str]:
    """The places in the program's folder that hold files and are no kind's folder, so that nothing reads them."""
    places = set()
    for name in (name for folder in home.settings.names_of(program) for name in home.landing.names(folder)):
        folder, _, inner = name.partition("/")
        place, slash, _ = inner.partition("/")
        if not (slash and place.lower() in KINDS) and not _NOT_DATA.search(inner):
            places.add(f"{folder}/{place}{slash}")
    return sorted(places)


def landed(home: Home, program: str) -> dict[str, FileInfo]:
    """The program's own files and, if it lists FBO accounts, every statement that may hold them."""
    settings = home.settings
    prefixes = settings.names_of(program)
    if settings.program(program).fbo_accounts:
        others = (name for other in settings.programs if other != program for name in settings.names_of(other))
        prefixes += [f"{other}/fbo" for other in (*others, SHARED)]
    # A renamed program's newer folder comes later, so its file is the one taken where both folders have the name.
    listings = (sorted(home.landing.entries(prefix).items()) for prefix in prefixes)
    return {name: entry for listing in listings for name, entry in listing if kind_of(name)}
