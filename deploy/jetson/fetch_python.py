"""Put conda-forge's Python 3.11 for JetPack 5 into a folder: fetch_python.py ARCH FOLDER.

This runs under JetPack 5's own Python 3.8, as well as on a PC of another architecture.
"""

import asyncio
import os
import sys

import rattler

PLATFORMS = {"aarch64": "linux-aarch64", "x86_64": "linux-64"}
JETPACK_5 = {"__glibc": "2.31", "__linux": "5.10", "__unix": "0"}


async def fetch_python(platform, folder):
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), "0")
        for name, version in JETPACK_5.items()
    ]
    packages = await rattler.solve(
        ["conda-forge"], ["python=3.11"], platforms=[platform, "noarch"], virtual_packages=system
    )
    await rattler.install(
        packages, folder, platform=rattler.Platform(platform), show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(fetch_python(PLATFORMS[sys.argv[1]], sys.argv[2]))
    # On a busy machine, rattler's threads can outlive the interpreter and abort it as it closes.
    os._exit(0)
