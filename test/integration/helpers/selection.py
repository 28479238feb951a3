"""The markers that choose tests for `make check` and for the legs of CI."""

import zlib

from harness.suites import SLOW_LIST

CLIENTS = {"java", "drivers"}
RELEASES = {"release", "pg_upgrade", "packaging"}
HEAVY = CLIENTS | RELEASES | {"bulky", "own_server"}

MARKER_OF_FIXTURE = {
    "inapplicable": "each_version",
    "make_cluster": "own_server",
    "newer_installation": "pg_upgrade",
    "old_installation": "release",
}

# Release 16 runs under the sanitizers, and 18 differs most from the 15 that developers have.
SHARES = ["ci_15", "ci_16", "ci_16", "ci_17", "ci_18", "ci_18"]

SLOW = set(SLOW_LIST.read_text().splitlines())


def name_of(item):
    """As the list of slow tests has it."""
    return f"{item.path.stem}::{item.name}"


def legs_for(name, markers):
    """Never none. A share is by test, not by file, so that each server sees every feature."""
    if "each_version" in markers:
        return set(SHARES)
    if markers & CLIENTS:
        return {"ci_clients"}
    if markers & RELEASES:
        return {"ci_releases", "ci_17"} if "pg_upgrade" in markers else {"ci_releases"}
    if "bulky" in markers:
        return {"ci_bulky"}
    return {SHARES[zlib.crc32(name.encode()) % len(SHARES)]}


def markers_for(item):
    markers = {marker.name for marker in item.iter_markers()}
    implied = {MARKER_OF_FIXTURE[name] for name in item.fixturenames if name in MARKER_OF_FIXTURE}
    markers |= implied
    if not markers & HEAVY:
        implied.add("slow" if name_of(item) in SLOW else "quick")
    return implied | legs_for(name_of(item), markers)


def long_files_first(items):
    """So that a parallel run does not end with one process at work."""
    heavy = ["java", "packaging", "bulky", "drivers"]
    rank = {}
    for item in items:
        ranks = [place for place, name in enumerate(heavy) if item.get_closest_marker(name)]
        rank[item.path] = min([rank.get(item.path, len(heavy)), *ranks])
    items.sort(key=lambda item: rank[item.path])
