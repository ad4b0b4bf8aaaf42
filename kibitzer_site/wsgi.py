from django.core.handlers.wsgi import WSGIHandler

from kibitzer_site import bootstrap

bootstrap.setup()
application = WSGIHandler()
