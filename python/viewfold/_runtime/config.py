"""What a bug report needs to know about an installation."""

import platform
from importlib.metadata import version

from threadpoolctl import threadpool_info

from viewfold._runtime.native import RUNNABLE_VARIANTS, VARIANT, core


def show_config() -> None:
    """Print the variant of the core in use, its threads, and the versions of what it runs on."""
    packages = ("viewfold", "numpy", "scipy", "scikit-learn")
    facts = {name: version(name) for name in packages} | {
        "python": f"{platform.python_version()} on {platform.platform()}",
        "variant": f"{VARIANT} (this CPU and build offer {', '.join(RUNNABLE_VARIANTS)})",
        "threads": core.openmp_threads() or "1 (built without OpenMP)",
        "eigen": core.eigen_version,
    }
    for name, value in facts.items():
        print(f"{name}: {value}")
    for pool in threadpool_info():
        kernel = f", {pool['architecture']}" if pool.get("architecture") else ""
        print(
            f"pool: {pool['prefix']} {pool['version'] or ''}{kernel}, {pool['num_threads']} threads"
        )
