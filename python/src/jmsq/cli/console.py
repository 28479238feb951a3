"""jmsq console"""

import argparse
import logging
import socket
from importlib.util import find_spec
from ipaddress import ip_address
from urllib.parse import urlsplit

from .common import CommandError, Subparsers, add_command, say

THREADS = 8


def origin(text: str) -> str:
    url = urlsplit(text.strip().lower())
    if url.scheme not in ("http", "https") or not url.hostname or url.path.strip("/"):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not like https://queues.example, with no path"
        )
    default_port = ":443" if url.scheme == "https" else ":80"
    return f"{url.scheme}://{url.netloc.removesuffix(default_port)}"


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError(text)
    return int(text)


def register(subparsers: Subparsers) -> None:
    add = add_command(subparsers, "console", "serve the web console", run, queue=False).add_argument
    add("--port", type=port, default=8432, help="0 takes any that is free (default: 8432)")
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add(
        "--url",
        type=origin,
        action="append",
        default=[],
        help="an address by which people reach it, as through a proxy; repeat it for several",
    )
    add(
        "--trust",
        action="store_true",
        help="accept a login for which PostgreSQL asks no password, so anyone can be that role",
    )


def run(arguments: argparse.Namespace) -> None:
    if not (find_spec("flask") and find_spec("waitress")):
        raise CommandError("The console needs its extra. Run: pip install './python[console]'")
    from waitress.server import create_server

    from ..console.app import MOST_FORM_BYTES, create_app
    from ..console.server import Server

    app = create_app(Server.at(arguments.dsn, trusts=arguments.trust), arguments.url)
    family = socket.AF_INET6 if ":" in arguments.host else socket.AF_INET
    try:
        listener = socket.create_server((arguments.host, arguments.port), family=family)
    except OSError as error:
        where = f"{arguments.host}, port {arguments.port}"
        cause = str(error.strerror).partition(" (")[0]
        raise CommandError(f"Cannot listen on {where}: {cause}. Try --port or --host.") from None
    address, number = listener.getsockname()[:2]

    # Browsers share a host's cookies among its ports.
    app.config["SESSION_COOKIE_NAME"] = f"jmsq-{number}"
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        app, sockets=[listener], threads=THREADS, max_request_body_size=2 * MOST_FORM_BYTES
    )
    if not ip_address(address).is_loopback:
        say("Passwords reach the console unencrypted. Put a proxy with HTTPS in front of it.")
    host = f"[{address}]" if family == socket.AF_INET6 else address
    print(f"The console is at http://{host}:{number}/ until Ctrl-C.", flush=True)
    server.run()
