"""What the runtime offers to graphs, worked out only if one of them asks."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from hoiedge.core.engine import Tensor
from hoiedge.errors import BundleError


class Offer(Mapping[str, Tensor]):
    """Each public `cached_property` of a subclass is a tensor that a graph may name as an input."""

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise KeyError(name)
        return getattr(self, name)

    def __contains__(self, name: object) -> bool:
        return self._offers(str(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __len__(self) -> int:
        return len(self.names())

    @classmethod
    def _offers(cls, name: str) -> bool:
        return not name.startswith("_") and isinstance(getattr(cls, name, None), cached_property)

    @classmethod
    def names(cls) -> list[str]:
        return [name for name in dir(cls) if cls._offers(name)]


def require(role: str, kind: str, wanted: tuple[str, ...], present: set[str]) -> None:
    """Refuse a graph whose inputs or outputs do not fit, before any frame is read."""
    if missing := [name for name in wanted if name not in present]:
        raise BundleError(
            f"the {role} graph does not fit: {kind} {', '.join(missing)} "
            f"not among {', '.join(sorted(present))}"
        )
