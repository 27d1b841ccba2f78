"""napari, dask and `help` read signatures, which fails on a name imported only for type checks."""

import importlib
import inspect
import pkgutil

import napari_histonuclei


def functions_in(owner, module):
    for member in vars(owner).values():
        member = getattr(member, "__func__", member)
        if inspect.isfunction(member) and member.__module__ == module:
            yield member
        elif inspect.isclass(member) and member.__module__ == module:
            yield from functions_in(member, module)


def test_every_function_has_a_signature_that_can_be_read():
    modules = pkgutil.walk_packages(napari_histonuclei.__path__, "napari_histonuclei.")
    signatures = [
        inspect.signature(function)
        for _, name, _ in modules
        for function in functions_in(importlib.import_module(name), name)
    ]
    assert len(signatures) > 500
