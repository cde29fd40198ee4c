"""A MkDocs hook that lays the site out as the repository is, so that one link serves both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLISHED = ("README.md", "CHANGELOG.md", "CITATION.cff", "LICENSE", "docs/**/*", "examples/**/*")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_the_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = (path for pattern in PUBLISHED for path in sorted(ROOT.glob(pattern)) if path.is_file())
    own = [
        File(str(path.relative_to(ROOT)), str(ROOT), config.site_dir, config.use_directory_urls)
        for path in paths
    ]
    return Files([*of_the_theme, *own])
