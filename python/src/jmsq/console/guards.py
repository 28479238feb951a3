"""What every request must pass, and the headers of every response."""

import secrets
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, redirect, request, session, url_for
from werkzeug.wrappers import Response as BaseResponse

from .state import state

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
OPEN_TO_ALL = {"login.form", "login.log_in", "login.log_out"}


def is_own_host(host: str) -> bool:
    """Another site can point a name of its own at this address. It cannot use an IP address so."""
    try:
        name = urlsplit(f"//{host}").hostname
        if name != "localhost" and name not in {urlsplit(o).hostname for o in state().origins}:
            ip_address(name or "")
    except ValueError:
        return False
    return True


def csrf_token() -> str:
    return str(session.setdefault("csrf", secrets.token_urlsafe()))


def check_request() -> None:
    if not is_own_host(request.host):
        abort(400, "The console does not go by this host name. Start it with --url to add one.")
    if request.method == "POST":
        own = {f"{scheme}://{request.host}" for scheme in ("http", "https")} | state().origins
        if request.origin is not None and request.origin not in own:
            abort(403, "This request came from another site, so nothing was done.")
        if not secrets.compare_digest(request.form.get("csrf", "").encode(), csrf_token().encode()):
            abort(403, "This form has expired, so nothing was done. Reload its page and try again.")
    if any("\0" in text for text in request.values.values()):
        abort(400, "PostgreSQL's text cannot hold the character U+0000. Leave it out.")


def find_login() -> BaseResponse | None:
    if request.endpoint == "static":
        return None
    g.login = state().logins.get(session.get("login", ""))
    if request.endpoint in OPEN_TO_ALL:
        return None
    if g.login:
        g.login.check()
        return None
    back = request.full_path.removesuffix("?") if request.method == "GET" else "/"
    return redirect(url_for("login.form", back=None if back == "/" else back), 303)


def way_back() -> str:
    """The page to go to after a form, which is never on another site."""
    path = request.args.get("back", "")
    is_own = path.startswith("/") and not path.startswith("//") and "\\" not in path
    return path if is_own and path.isprintable() else "/"


def add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def install(app: Flask) -> None:
    app.before_request(check_request)
    app.before_request(find_login)
    app.after_request(add_headers)
