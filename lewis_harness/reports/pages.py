"""A self-contained HTML page."""

import base64
import html
import io

from matplotlib.figure import Figure

from lewis_harness.reports.formats import Table

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 92rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: break-word }
section { overflow: auto }
.long { max-height: 80vh }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #ddd; vertical-align: top }
td[style*=right], .long td { white-space: nowrap }
th { border-bottom: 2px solid #555 }
img { max-width: 100%; height: auto; display: block; margin: 1rem 0 }
"""


class Page:
    """Everything that is added is escaped, and the page loads nothing from elsewhere."""

    def __init__(self, title: str) -> None:
        self._title, self._parts = html.escape(title), list[str]()

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{html.escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{html.escape(text)}</p>")

    def table(self, table: Table) -> None:
        # A long table scrolls, so that figures stay in reach.
        long = ' class="long"' if len(table.rows) > 50 else ""
        self._parts.append(f"<section{long}>{table.html()}</section>")

    def figure(self, picture: Figure, description: str) -> bytes:
        """Returns the PNG that was embedded."""
        picture.savefig(file := io.BytesIO(), format="png")
        image = file.getvalue()
        data, alt = base64.b64encode(image).decode(), html.escape(description)
        self._parts.append(f'<img alt="{alt}" src="data:image/png;base64,{data}">')
        return image

    def html(self) -> str:
        policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
            f"<title>{self._title}</title><style>{_STYLE}</style></head>\n"
            f"<body><h1>{self._title}</h1>\n" + "\n".join(self._parts) + "\n</body></html>\n"
        )
