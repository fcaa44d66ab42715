"""A fit as a ZIP file of JSON and numpy arrays, with no pickle. docs/file-format.md describes it.

Draws and states are stored under the names of their nodes, so that a later release can open the file however it would
plan or lay out the model. Only the snapshots, which continue the chains exactly, belong to one release.
"""

from __future__ import annotations

import json
import zipfile
from dataclasses import asdict, replace
from importlib import metadata
from typing import IO, Any

import numpy as np

from fullcond.data import Data
from fullcond.data.fingerprints import INDEX, Fingerprint
from fullcond.errors import FullcondError, Place
from fullcond.frontends.bugs.dialect import Dialect
from fullcond.frontends.formula.design import Design
from fullcond.frontends.translation import Translation
from fullcond.graph.graph import Graph
from fullcond.graph.names import Elements, elements_of
from fullcond.graph.relations import Variable
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.results.checkpoint import Checkpoint, Settings, StepRecord
from fullcond.results.comparing.same_rows import Rows
from fullcond.results.io.migration import from_version_1
from fullcond.results.io.privacy import data_to_share, table_to_share
from fullcond.results.io.validation import check_data, check_run, check_spec, has_type, is_floats, require
from fullcond.results.posterior import Posterior
from fullcond.run.draws import Draws, Selection
from fullcond.run.engines import ENGINES, usable
from fullcond.run.memory import refuse_if_too_large
from fullcond.spec import ModelSpec

FORMAT, VERSION = "fullcond fit", 2
_HEADER = "fit.json"


def release() -> str:
    try:
        return metadata.version("fullcond")
    except metadata.PackageNotFoundError:  # run from its source folder
        return "unknown"


def write(stream: IO[bytes], posterior: Posterior, all_data: bool = False) -> None:
    spec, draws, checkpoint = posterior.spec, posterior.draws, posterior.checkpoint
    data = spec.data if all_data else data_to_share(spec, draws.selection)
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def member(value: Any) -> dict[str, str]:
            """An array or some bytes go in a member of their own, and the header points to it."""
            is_noise = value is draws.values  # which does not compress
            kind = "bytes" if isinstance(value, bytes) else "array"
            info = zipfile.ZipInfo(f"{len(archive.filelist)}.{'bin' if kind == 'bytes' else 'npy'}")
            info.compress_type = zipfile.ZIP_STORED if is_noise else zipfile.ZIP_DEFLATED
            with archive.open(info, "w", force_zip64=True) as inner:
                inner.write(value) if kind == "bytes" else np.save(inner, value, allow_pickle=False)
            return {f"${kind}": info.filename}

        header = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": release(),
            "code": str(spec.code),
            "origins": _origins(spec.code),
            "data": _entries(data),
            "table": _entries(table_to_share(spec, all_data)),
            "data_notes": data.notes,
            "dialect": data.dialect and data.dialect.value,
            "row_labels": _row_labels(draws, spec.data),
            "data_block": spec.data_block,
            "extensions": draws.graph.registry.names,
            "recipe": _recipe(spec, data.design or spec.data.design),
            "settings": asdict(posterior.settings),
            "kept": [{"name": variable.name, "elements": kept} for variable, kept in draws.selection.elements.items()],
            "kept_deviance": draws.selection.has_deviance,
            "draws": draws.values,
            "steps": [asdict(step) for step in checkpoint.steps],
            "divergent": checkpoint.divergent,
            "last": [{"name": name, "values": last} for name, last in _by_name(draws.graph, checkpoint.states).items()],
            "continuation": {key: getattr(checkpoint, key) for key in ("choice", "snapshots", "surplus")},
        }
        archive.writestr(_HEADER, json.dumps(header, default=member, indent=1))


def _entries(data: Data) -> list[dict[str, Any]]:
    return [{"name": name, "values": values, "labels": data.labels.get(name)} for name, values in data.arrays.items()]


def _data(entries: list[dict[str, Any]], notes: Any) -> Data:
    """The data that `_entries` wrote, checked for damage."""
    arrays = {entry["name"]: entry["values"] for entry in entries}
    labels = {entry["name"]: entry["labels"] for entry in entries if entry["labels"] is not None}
    check_data(Data(arrays, labels, notes))
    return Data(arrays, {name: tuple(words) for name, words in labels.items()}, tuple(notes))


def _origins(code: str) -> list[dict[str, Any] | None] | None:
    """Where each line of a translation came from, which also sets the order of the model's nodes."""
    return [asdict(place) if place else None for place in code.origins] if isinstance(code, Translation) else None


def _code(header: dict[str, Any]) -> str:
    """The model's text, with what `_origins` recorded."""
    code: str = header["code"]
    if header.get("origins") is None:
        return code
    places = [origin and Place(**origin) for origin in header["origins"]]
    require(has_type(places, list[Place | None]), "origins")
    return Translation.of(list(zip(code.removesuffix("\n").split("\n"), places, strict=True)))


def _row_labels(draws: Draws, data: Data) -> Fingerprint | None:
    """The digest of the observed rows' labels in a DataFrame, by which `compare` knows the same rows again."""
    return Rows.of(draws.observations, data).fingerprints.get(INDEX) if draws.observations.terms else None


def _by_name(graph: Graph, states: Floats) -> dict[str, Floats]:
    """For each variable with unknown elements, (chain, element), with NaN for its other elements."""
    found: dict[str, Floats] = {}
    for factor, where in Layout(graph).slices.items():
        values = found.setdefault(factor.variable.name, np.full((len(states), factor.variable.size), np.nan))
        values[:, factor.elements.ravel()] = states[:, where]
    return found


def read(stream: IO[bytes], name: str) -> Posterior:
    """The fit in a stream, checked. `name` is what errors call it."""
    try:
        with zipfile.ZipFile(stream) as archive:
            size = sum(info.file_size for info in archive.filelist)
            refuse_if_too_large(size, f"The contents of `{name}`", "Open it on a larger one.")
            text = archive.read(_HEADER)
            _check_version(json.loads(text), name)
            header = json.loads(text, object_hook=lambda value: _fetched(archive, value))
            return _contents(from_version_1(header) if header["version"] == 1 else header)
    except FullcondError:
        raise
    except Exception as error:  # zipfile, json and numpy each have many ways to fail on bytes that make no sense
        raise FullcondError(
            f"`{name}` is not a saved fit, or it has been cut short or damaged. Copy it afresh, or sample again."
        ) from error


def _check_version(header: dict[str, Any], name: str) -> None:
    require(header["format"] == FORMAT and has_type(header["version"], int) and header["version"] >= 1, "format")
    if header["version"] > VERSION:
        raise FullcondError(
            f"`{name}` was saved by a newer fullcond, in version {header['version']} of the format, and this one reads "
            f"up to version {VERSION}. Install a newer release to open it."
        )


def _fetched(archive: zipfile.ZipFile, value: dict[str, Any]) -> Any:
    """An object of the header, or the array or bytes that it points to."""
    if value.keys() == {"$array"}:
        with archive.open(value["$array"]) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is tested at the end
        array.setflags(write=False)
        return array
    return archive.read(value["$bytes"]) if value.keys() == {"$bytes"} else value


def _contents(header: dict[str, Any]) -> Posterior:
    spec = _spec(header)
    graph, values = spec.graph, header["draws"]
    require(has_type(header["settings"]["notes"], list[str]), "notes")
    settings = Settings(**header["settings"] | {"notes": tuple(header["settings"]["notes"])})

    kept = [Elements(_variable(graph, entry["name"]), entry["elements"]) for entry in header["kept"]]
    require(has_type(header["kept_deviance"], bool), "deviance")
    selection = Selection(graph, [*kept, "deviance"] if header["kept_deviance"] else kept)
    require(all(np.array_equal(selection.elements[each.variable], each.numbers) for each in kept), "elements")
    require(is_floats(values) and values.ndim == 3 and values.size and values.shape[2] == selection.width, "draws")
    last = {
        entry["name"]: entry["values"].reshape(len(values), *graph.variables[entry["name"]].shape)
        for entry in header["last"]
    }
    require(last.keys() == {factor.variable.name for factor in graph.inputs}, "last values")
    states = [Layout(graph).pack({n: v[chain] for n, v in last.items()}, strict=False) for chain in range(len(values))]
    steps = [StepRecord(**step) for step in header["steps"]]
    checkpoint = Checkpoint(steps, header["divergent"], np.array(states), **header["continuation"])
    require(settings.engine in ENGINES, "engine")
    draws = Draws(graph, selection, values, ENGINES[usable(settings.engine)])
    check_run(draws, settings, checkpoint)
    return Posterior(spec, draws, settings, checkpoint)


def _variable(graph: Graph, name: str) -> Variable:
    """The variable of this name. `keep` may name data that the model never uses, and the graph has not yet met."""
    if name not in graph.variables:
        elements_of(graph, name)
    return graph.variables[name]


def _spec(header: dict[str, Any]) -> ModelSpec:
    data = replace(
        _data(header["data"], header["data_notes"]),
        dialect=header["dialect"] and Dialect(header["dialect"]),
        original=_data(header["table"], []) if header.get("table") else None,
    )
    check_data(Data(header["data_block"] or {}))
    if header["row_labels"] is not None:
        digest, is_telling = header["row_labels"]
        data = replace(data, fingerprints={INDEX: Fingerprint(str(digest), bool(is_telling))})
    spec = ModelSpec.rebuilt(_code(header), data, header["data_block"], header.get("extensions"))
    spec = _restored(spec, header["recipe"])
    check_spec(spec)
    return spec


def _recipe(spec: ModelSpec, design: Design | None) -> dict[str, Any]:
    """What a formula or a Stan program needs besides the code and the arrays, as plain values."""
    # A BUGS model may have a formula's arrays for its data, and still not be that formula's regression.
    role = "design" if spec.regression is None else "regression"
    recipe = {"shown": list(spec.shown), "priors": dict(spec.priors), role: design and asdict(design)}
    return recipe if spec.shown or design else {}


def _restored(spec: ModelSpec, recipe: dict[str, Any]) -> ModelSpec:
    """The model with what `_recipe` recorded."""
    if not recipe:
        return replace(spec, is_restored=True)
    plain = recipe.get("regression") or recipe.get("design")
    design = Design.restored(plain) if plain else None
    return replace(
        spec,
        data=replace(spec.data, design=design),
        shown=tuple(recipe["shown"]),
        regression=design if recipe.get("regression") else None,
        priors=recipe["priors"],
        is_restored=True,
    )
