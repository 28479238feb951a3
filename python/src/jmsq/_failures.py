"""What to tell a person about an error from the database: what happened, and what to do."""

import psycopg
from psycopg import errors

_NOT_UP_TO_DATE = (errors.InvalidSchemaName, errors.UndefinedFunction, errors.UndefinedTable)
_INSTALL = (
    "This database has no jmsq, or one older than 1.2. As a superuser, run CREATE EXTENSION jmsq,"
    " or ALTER EXTENSION jmsq UPDATE."
)

_ADVICE = {
    "JQ002": "A selector looks like: region = 'EU' AND total > 100",
    "25006": "Connect to the primary server.",
    "42501": "Ask the database's owner for the right, or use another role.",
    "55P03": "Another transaction is in the way. Try again when it has ended.",
    "57014": "It took too long or was cancelled, and nothing has changed. Try again.",
}
_REFUSALS = ("authentication failed", "password", "does not exist", "not permitted", "pg_hba.conf")


def _stop(text: str | None) -> str:
    text = (text or "").strip()
    return text if text.endswith((".", "?")) or not text else text + "."


def is_refusal(error: psycopg.Error) -> bool:
    """Did a server answer, and turn the login down? libpq gives no SQLSTATE for that."""
    return error.sqlstate is None and any(words in str(error) for words in _REFUSALS)


def _of_connection(error: psycopg.OperationalError) -> str:
    cause = _stop(" ".join(str(error).partition("\n")[0].split()))
    cause = cause.removeprefix("connection failed: ").removeprefix("connection is bad: ")
    if is_refusal(error):
        return f"PostgreSQL refused the login: {cause} Check the role, password and database."
    return f"PostgreSQL cannot be reached: {cause} Check that the server is running, and where."


def of_notice(diag: errors.Diagnostic) -> str:
    parts = (diag.message_primary, diag.message_detail, diag.message_hint)
    text = " ".join(filter(None, map(_stop, parts)))
    is_word = text.partition(" ")[0].isalpha() and not text.startswith("jmsq")
    return text[0].upper() + text[1:] if is_word else text


def sentence(error: psycopg.Error) -> str:
    """It can quote users' text, so escape it for the page or the terminal."""
    if isinstance(error, _NOT_UP_TO_DATE):
        return _INSTALL
    if error.sqlstate is None:
        if isinstance(error, psycopg.OperationalError):
            return _of_connection(error)
        return _stop(str(error))
    advice = "" if error.diag.message_hint else _ADVICE.get(error.sqlstate, "")
    if error.sqlstate.startswith("57P"):
        advice = "Try again when the server is back."
    return f"{of_notice(error.diag)} {advice}".strip()
