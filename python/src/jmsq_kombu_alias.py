"""Tells Kombu of the scheme jmsq:// when, and only if, the application imports it.

Kombu has no entry point for transports, so jmsq_kombu_alias.pth imports this as Python starts. It
stands outside the package, and imports nothing more, so that the start stays quick.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_TABLE = "kombu.transport"


def _register(module: "ModuleType") -> None:
    module.TRANSPORT_ALIASES.setdefault("jmsq", "jmsq.kombu:Transport")


class _Finder:
    is_finding = False

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name != _TABLE or self.is_finding:
            return None
        from importlib.util import find_spec

        self.is_finding = True
        try:
            spec = find_spec(name)
        finally:
            self.is_finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: "ModuleType") -> None:
                execute(module)
                if module.__name__ == _TABLE:
                    _register(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


if _TABLE in sys.modules:
    _register(sys.modules[_TABLE])
else:
    sys.meta_path.insert(0, _Finder())
