"""What admins manage: users, their sessions and API keys, and the log of it all."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from recon_home.home import Home
from workbench.access import keys, users
from workbench.access.guesses import may_use_password
from workbench.access.log import Actor, read_log
from workbench.access.pages.common import actor_of, back_to, show_once
from workbench.access.passwords import make_password
from workbench.access.people import NOT_PERMITTED, ROLES
from workbench.access.sessions import end_sessions, list_sessions
from workbench.refusals import not_found
from workbench.web import Admin, CurrentHome, Text, flash, render

router = APIRouter(prefix="/admin")

PAGE = 100
Programs = Annotated[tuple[str, ...], Form()]


@router.get("/users")
def list_users(request: Request, home: CurrentHome, person: Admin) -> Response:
    listed = [user for user in users.list_users(home) if person.covers(user.programs)]
    ways_in = {user.name: _ways_in(home, user) for user in listed}
    return render(request, "access/users.html", users=listed, ways_in=ways_in, roles=ROLES)


@router.post("/users")
def add_user(
    request: Request,
    home: CurrentHome,
    person: Admin,
    name: Text = "",
    role: Text = "",
    programs: Programs = (),
    subject: Text = "",
) -> Response:
    name, subject = name.strip(), subject.strip()
    with back_to(request, "/admin/users") as back:
        password = None if subject else make_password()
        users.add_user(
            home, actor_of(request, person), name, role, programs, password=password, subject=subject or None
        )
        if password:
            return _show_password(request, name, password)
        flash(request, f"{name} can now sign in through the provider.")
    return back


@router.get("/users/{name}")
def show_user(request: Request, home: CurrentHome, person: Admin, name: str) -> Response:
    user = users.managed_user(home, actor_of(request, person), name)
    return render(
        request,
        "access/user.html",
        user=user,
        roles=ROLES,
        ways_in=_ways_in(home, user),
        may_use_password=may_use_password(home, user),
        sessions=list_sessions(home, user.name),
        events=read_log(home, about=[user.name], limit=20),
    )


@router.post("/users/{name}/role")
def change_role(
    request: Request, home: CurrentHome, person: Admin, name: str, role: Text = "", programs: Programs = ()
) -> Response:
    with back_to(request, f"/admin/users/{name}") as back:
        users.set_role(home, actor_of(request, person), name, role, programs)
        flash(request, f"{name} is now {users.describe_role(role, programs)}.")
    return back


@router.post("/users/{name}/password")
def reset_password(request: Request, home: CurrentHome, person: Admin, name: str) -> Response:
    with back_to(request, f"/admin/users/{name}") as back:
        actor, password = actor_of(request, person), make_password()
        user = _someone_else(home, actor, name)
        users.set_password(home, actor, name, password)
        return _show_password(request, user.name, password)
    return back


@router.post("/users/{name}/provider")
def link_provider(request: Request, home: CurrentHome, person: Admin, name: str, subject: Text = "") -> Response:
    with back_to(request, f"/admin/users/{name}") as back:
        actor = actor_of(request, person)
        users.link_provider(home, actor, _someone_else(home, actor, name).name, subject.strip())
        flash(request, f"{name} can now sign in through the provider.")
    return back


@router.post("/users/{name}/sign-out")
def sign_out(request: Request, home: CurrentHome, person: Admin, name: str, session: Text = "") -> Response:
    with back_to(request, f"/admin/users/{name}") as back:
        actor = actor_of(request, person)
        ended = end_sessions(home, actor, users.managed_user(home, actor, name).name, only=session or None)
        flash(request, f"Sessions ended: {ended}.")
    return back


@router.post("/users/{name}/remove")
def remove_user(request: Request, home: CurrentHome, person: Admin, name: str) -> Response:
    with back_to(request, "/admin/users") as back:
        users.remove_user(home, actor_of(request, person), name)
        flash(request, f"{name} is removed. Their decisions keep their name.")
    return back


@router.get("/keys")
def list_keys(request: Request, home: CurrentHome, person: Admin) -> Response:
    return render(request, "access/keys.html", keys=keys.list_keys(home, actor_of(request, person)))


@router.post("/keys")
def add_key(request: Request, home: CurrentHome, person: Admin, program: Text = "", label: Text = "") -> Response:
    with back_to(request, "/admin/keys") as back:
        if not person.may_see(program):
            raise not_found()
        key = keys.add_key(home, actor_of(request, person), program, label)
        about = f"It sees {program} alone, and cannot decide. Its id is {key['id']}."
        return show_once(request, "The new key", about, key["key"], "/admin/keys")
    return back


@router.post("/keys/{key_id}/revoke")
def revoke_key(request: Request, home: CurrentHome, person: Admin, key_id: str) -> Response:
    with back_to(request, "/admin/keys") as back:
        keys.revoke_key(home, actor_of(request, person), key_id)
        flash(request, f"{key_id} is revoked.")
    return back


@router.get("/log")
def show_log(
    request: Request, home: CurrentHome, person: Admin, before: Annotated[int | None, Query(ge=1, lt=2**63)] = None
) -> Response:
    about = None
    if person.is_limited:
        about = [user.name for user in users.list_users(home, removed_too=True) if person.covers(user.programs)]
        about += [key["id"] for key in keys.list_keys(home, actor_of(request, person))]
    events = read_log(home, about=about, before=before, limit=PAGE + 1)
    older = events[PAGE - 1]["id"] if len(events) > PAGE else None
    return render(request, "access/log.html", events=events[:PAGE], older=older, before=before)


def _someone_else(home: Home, actor: Actor, name: str) -> users.User:
    """A session alone must not be enough to take its own account over for good."""
    user = users.managed_user(home, actor, name)
    if user.name == actor.name:
        raise NOT_PERMITTED.error("Change your own password on your account's page.")
    return user


def _show_password(request: Request, name: str, password: str) -> Response:
    about = f"Give it to {name} alone, who should then change it. The log says that you have seen it."
    return show_once(request, f"The password for {name}", about, password, f"/admin/users/{name}")


def _ways_in(home: Home, user: users.User) -> list[str]:
    oidc = home.settings.workbench.oidc
    ways = {
        "Password": user.password_hash and may_use_password(home, user),
        "Provider": oidc.issuer and user.issuer == oidc.issuer,
    }
    return [way for way, works in ways.items() if works]
