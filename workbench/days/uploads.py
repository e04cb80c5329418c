"""Checking a file, and proposing to put it into the landing folder."""

import shutil
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile

from recon_assets.casework.uploads import check_file
from recon_assets.formats.cards import mask
from recon_assets.storage.digests import digest
from recon_home.hashes import file_digest
from recon_schemas.errors import OVER_LIMIT
from recon_schemas.kinds import KINDS
from workbench.days.recording import confirm_on_page
from workbench.downloads import scratch_file
from workbench.web import Analyst, Cases, CurrentHome, render
from workbench.worker import worker

MAX_UPLOAD_MB = 100
_MAX_BYTES = MAX_UPLOAD_MB * 2**20
_ADDRESS = "/programs/{program}/files/upload"

router = APIRouter()


def _page(request: Request, program: str, status_code: int = 200, **values: object) -> Response:
    values |= {"program": program, "kinds": KINDS, "limit_mb": MAX_UPLOAD_MB}
    return render(request, "days/upload.html", status_code=status_code, **values)


@router.get(_ADDRESS)
def upload_page(request: Request, _: Analyst, program: str, kind: str = "") -> Response:
    return _page(request, program, kind=kind)


@router.post(_ADDRESS, max_body_size=_MAX_BYTES + 2**16)
def upload(
    request: Request,
    home: CurrentHome,
    person: Analyst,
    casework: Cases,
    program: str,
    kind: Annotated[str, Form()],
    file: UploadFile,
    keep: Annotated[bool, Form()] = False,
    agreed: Annotated[str, Form()] = "",
    reason: Annotated[str, Form()] = "",
) -> Response:
    """Without `keep` it is only checked. Where the day has a file of its kind, `agreed` must name what was shown."""
    if (file.size or 0) > _MAX_BYTES:
        raise OVER_LIMIT.error(f"An upload has at most {MAX_UPLOAD_MB} MB. Put larger files in the landing folder.")
    with scratch_file() as path:
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        checked = worker.call(check_file, home, program, kind, file.filename or "", path)
        sha256 = file_digest(path)
        to_agree = digest(sha256, checked.replaces, checked.beside) if checked.replaces or checked.beside else ""
        if not keep or checked.obstacle or agreed != to_agree:
            values = {
                "kind": kind,
                "checked": checked,
                "to_agree": to_agree,
                "is_refused": keep,
                "reason": mask(reason),
            }
            return _page(request, program, 422 if keep else 200, **values)
        decision = casework.upload(program, person.name, checked, path.read_bytes(), reason)
    return confirm_on_page(request, program, decision, "files")
