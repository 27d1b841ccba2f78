from napari_histonuclei.jobs.batch import run_batch
from napari_histonuclei.jobs.plan import Plan


def statuses(inputs, out, plan=None, **options):
    return [outcome.status for outcome in run_batch(inputs, out, plan or Plan(), **options)]


def results(out):
    files = (path for path in out.rglob("*") if path.is_file())
    named = {path.relative_to(out).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if not name.startswith(".")}
