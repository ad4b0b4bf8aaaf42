import re
from html import unescape

from django.utils.html import strip_tags


def text_of(response):
    """What a person reads on the page."""
    assert response.status_code == 200
    html = re.sub(r"<(script|svg)\b.*?</\1>", "", response.text, flags=re.DOTALL)
    return " ".join(unescape(strip_tags(re.sub(r"<(td|th|dd|dt|small|li|p|pre)\b", r" <\1", html))).split())


def button_value(response, name):
    return re.search(rf'<button[^>]* name="{name}" value="([^"]*)"', response.text)[1]


def initial_data(response):
    return {field.name: field.value() for field in response.context["form"] if field.value() not in (None, False)}


def guard_of(response, holding=""):
    """The guard's fields in the first form that posts and holds this text, as a browser would send them back."""
    forms = re.findall(r'<form[^>]* method="post".*?</form>', response.text, flags=re.DOTALL)
    form = next(form for form in forms if 'name="guard"' in form and holding in form)
    return {name: unescape(value) for name, value in re.findall(r'name="(csrf\w+|guard\w*)" value="([^"]*)"', form)}
