"""The ASGI application: size guard, bundled assets, then Django."""

from django.conf import settings
from django.core.asgi import get_asgi_application
from servestatic import ServeStaticASGI

from webapp.body_limit import limit_bodies
from webapp.state import start_django

start_django()

# The assets' names carry no hash, so browsers must ask whether they changed.
_site = ServeStaticASGI(
    get_asgi_application(), root=settings.STATIC_ROOT, prefix=settings.STATIC_URL, max_age=0
)
application = limit_bodies(_site)
