import gzip

from django.conf import settings
from django.contrib.staticfiles.finders import BaseStorageFinder
from django.core.files.storage import FileSystemStorage

from kibitzer_site.home import write_whole
from kibitzer_site.packages import package_folder


class PlotlyFinder(BaseStorageFinder):
    """Offers the plotly wheel's script as `plotly/plotly.min.js`, next to a gzipped copy for WhiteNoise."""

    def __init__(self) -> None:
        source = package_folder("plotly") / "package_data" / "plotly.min.js"
        folder = settings.KIBITZER_HOME / "static" / "plotly"
        script = folder / source.name
        if not script.exists() or script.stat().st_size != source.stat().st_size:
            folder.mkdir(parents=True, exist_ok=True)
            content = source.read_bytes()
            write_whole(folder / f"{source.name}.gz", gzip.compress(content, compresslevel=6))
            write_whole(script, content)
        super().__init__(FileSystemStorage(location=folder.parent))
