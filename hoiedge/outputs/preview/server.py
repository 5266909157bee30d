"""The page's addresses."""

import re
from collections.abc import Sequence
from importlib.resources import files

import msgspec

from hoiedge.outputs.kinds import EVENT_ID
from hoiedge.outputs.preview.board import Tile
from hoiedge.outputs.server import Answer, Pages, Server

_FILES = {
    "": ("index.html", "text/html; charset=utf-8"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}


class PreviewServer(Server):
    def __init__(self, place: str, tiles: Sequence[Tile], *more: Pages) -> None:
        self.tiles = tiles
        super().__init__(place, "--preview-at", [self._answer, *more], keyed=True)

    def close(self) -> None:
        super().close()
        for tile in self.tiles:
            tile.close()

    def _answer(self, name: str) -> Answer | None:
        if name in _FILES:
            file, kind = _FILES[name]
            return Answer(files("hoiedge.outputs.preview").joinpath(file).read_bytes(), kind)
        if name == "state":
            state = [tile.describe() for tile in self.tiles]
            return Answer(msgspec.json.encode(state), "application/json")
        found = re.fullmatch(rf"(\d{{1,6}})(?:/({EVENT_ID}))?\.jpg", name)
        if not found or int(found[1]) >= len(self.tiles):
            return None
        tile = self.tiles[int(found[1])]
        picture = tile.thumbnail(found[2]) if found[2] else tile.picture()
        return Answer(picture, "image/jpeg") if picture else None
