import base64
import hashlib

import jinja2

from sealbench.resources import bundled


def render(template: str, **values: object) -> str:
    """Whatever is in the values stays text."""
    folder = bundled(f"report/{template}").parent
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((folder / name).read_text("utf-8") for name in ("style.css", "sorting.js"))
    # The page's policy lets the browser run the script with this hash, and no other.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = {"style": style, "script": script, "script_sha256": digest}
    return environment.get_template(template).render(**page, **values)
