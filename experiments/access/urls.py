from django.contrib.auth.views import LogoutView
from django.urls import path

from experiments.access import account, sign_in

app_name = "access"
urlpatterns = [
    path("sign-in/", sign_in.PasswordSignIn.as_view(), name="sign-in"),
    path("sign-in/<slug:secret>", sign_in.follow_link, name="link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("tokens/", account.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", account.revoke_token, name="revoke"),
    path("password/", account.password, name="password"),
]
