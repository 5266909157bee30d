"""From the options of `hoiedge run` and its config to sources, outputs and pipelines."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from hoiedge.cli.config import Options, read_config
from hoiedge.cli.options import parse_activities, parse_horizons, parse_size
from hoiedge.errors import InputError, UsageError
from hoiedge.outputs.targets import Targets
from hoiedge.pipeline import Pipeline
from hoiedge.sources.source import Source, as_sources
from hoiedge.zones import read_zones

_NOT_IN_CONFIG = ("sources", "config", "check")
_OUTPUTS = tuple(field.name for field in fields(Targets))
_OF_THE_RUN = (*_OUTPUTS, "model", "device", "precision", "threads", "wait", "folder_rate")
"""Any other option may differ from source to source."""
_IN_ORDER = ("name", "zones", "certificate")
"""On the command line, each of these is repeated in the order of the sources."""


def _settings(options: SimpleNamespace) -> dict[str, Any]:
    """One source's arguments for `Pipeline`."""
    return {
        "activities": parse_activities(options.activity),
        "objects": options.object,
        "classes": options.classes,
        "predicates": options.predicates,
        "exclude": options.exclude,
        "horizons": parse_horizons(options.horizons),
        "threshold": options.threshold,
        "detector_rate": options.detector_rate,
        "detector_size": parse_size(options.detector_size),
        "incremental": options.incremental,
        "keyframe_rate": options.keyframe_rate,
        "intent": options.intent,
        "zones_only": options.zones_only,
        "zone_events": options.zone_events,
        "intent_events": options.intent_events,
        "add_tracks": options.add_tracks,
    }


class Plan:
    """Making one checks the inputs and outputs, before any model is loaded or any file touched.

    The command line wins over a `[[source]]`, and that over the top of the config.
    """

    def __init__(self, values: Options, given: Collection[str], types: Mapping[str, Any]) -> None:
        """`given` names those of the `values` that were on the command line."""
        tables: list[Options] = []
        typed = {name: values[name] for name in given}
        if config := values["config"]:
            keys = {name: kind for name, kind in types.items() if name not in _NOT_IN_CONFIG}
            top, tables = read_config(config, keys, keys.keys() - set(_OF_THE_RUN))
            values = values | top | typed
        if values["sources"]:
            tables = [{"address": address} for address in values["sources"]]
        if not tables:
            raise UsageError("name a video or a camera, or a --config that has a [[source]]")
        tables = [{k: v for k, v in table.items() if k not in typed} for table in tables]
        own = [
            SimpleNamespace(**values | _share(values, number, len(tables)) | table)
            for number, table in enumerate(tables)
        ]
        self.options = SimpleNamespace(**values)
        self.targets = Targets(**{name: values[name] for name in _OUTPUTS})
        sources = as_sources(map(_source, own))
        self._settings = {s.name: _settings(one) for s, one in zip(sources, own, strict=True)}
        self.spatial = {name for name, one in self._settings.items() if one["predicates"]}
        """The sources whose predicates were chosen, so that any spatial one was asked for."""
        inputs = [
            Path(path)
            for one in own
            for path in (one.address, one.tracks, one.intent, config, *one.zones, *one.certificate)
            if path
        ]
        asked = (given for one in self._settings.values() for given in one["activities"].values())
        inputs += [file for examples in asked if examples for file in examples.files]
        self.targets.check(sources, inputs, live=any(source.address for source in sources))
        tracked = (replace(s, tracks=t.get("tracks")) for s, t in zip(sources, tables, strict=True))
        self.sources = as_sources(tracked, values["tracks"])
        for source in sources:
            # Not opened here, since a pipe can be read only once.
            if source.address is None and not Path(source.location).exists():
                raise InputError(f"{source.public_location} does not exist")

    def load(self) -> dict[str, Pipeline]:
        """By source. They all share one set of engines."""
        options, loaded = self.options, dict[str, Pipeline]()
        for source in self.sources:
            settings = self._settings[source.name]
            try:
                if repr(settings) not in loaded:
                    loaded[repr(settings)] = Pipeline(
                        options.model,
                        options.device,
                        threads=options.threads,
                        precision=options.precision,
                        share=next(iter(loaded.values()), None),
                        **settings,
                    )
                source.check_tracks(loaded[repr(settings)].settings)
            except UsageError as error:
                named = UsageError(f"{source.name}: {error}")
                raise named if options.config else error from None
        return {name: loaded[repr(settings)] for name, settings in self._settings.items()}


def _share(values: Options, number: int, count: int) -> dict[str, Sequence[Any]]:
    """One source's part of the options that are repeated: a list of one value or none."""
    share = {}
    for option in _IN_ORDER:
        listed = values[option] or []
        if option == "name" and len(listed) not in (0, count):
            raise UsageError(f"give --name once for each source: {count}, not {len(listed)}")
        if len(listed) not in (0, 1, count):
            raise UsageError(f"give --{option} once, or once for each of the {count} sources")
        share[option] = listed if len(listed) < 2 else [listed[number]]
    return share


def _source(options: SimpleNamespace) -> Source:
    name, certificate = (next(iter(one), "") for one in (options.name, options.certificate))
    zones = read_zones(options.zones[0]) if options.zones else ()
    source = Source(
        options.address, name, zones, None, certificate or None, options.hardware_decoding
    )
    for option in ("zones_only", "zone_events"):
        if getattr(options, option) and not zones:
            raise UsageError(f"--{option.replace('_', '-')} needs --zones FILE for {source.name}")
    if options.add_tracks and not options.tracks:
        raise UsageError(f"--add-tracks needs --tracks FILE for {source.name}")
    return source
