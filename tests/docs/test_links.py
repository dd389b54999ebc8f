"""Every relative link and anchor of the Markdown files, and every page that the code names."""

import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md", "models/**/*.md")
    for page in PROJECT.glob(pattern)
)
CODE_FOLDERS = ("benchmarks", "deploy", "edge", "examples", "firmware_bridge", "models")
CODE_SUFFIXES = {".py", ".sh", ".toml", ".ino", ".service", ".rules", ".html", ".js"}


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    found = []
    slugs = []
    for heading in re.findall(r"^#+ (.+)", prose(page), re.M):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        found.append(f"{slug}-{slugs.count(slug)}" if slug in slugs else slug)
        slugs.append(slug)
    return found


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_readme_lists_every_page():
    readme = prose(PROJECT / "README.md")
    assert [page.name for page in PROJECT.glob("docs/*.md") if page.name not in readme] == []


def test_pages_that_the_code_names_exist():
    named = {
        link
        for folder in CODE_FOLDERS
        for file in (PROJECT / folder).rglob("*")
        if file.suffix in CODE_SUFFIXES
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
    }
    assert named
    assert [link for link in named if not resolves(link, PROJECT / "README.md")] == []
