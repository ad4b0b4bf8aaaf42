"""Secrets are long and random, so a plain SHA-256 keeps them safe and is quick to check."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

LINK_LIFETIME = timedelta(minutes=15)
INVITATION_LIFETIME = timedelta(days=3)


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Token(models.Model):
    """Acts as its user, with the lesser of its scope and that user's present role."""

    class Scope(models.TextChoices):
        VIEWER = "viewer", "Viewer: read"
        REVIEWER = "reviewer", "Reviewer: also comment, decide and propose"
        ADMIN = "admin", "Admin: everything"
        COACH = "coach", "Coach: only report an agent's events"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    scope = models.CharField(max_length=10, choices=Scope)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField("starts with", max_length=10, editable=False)
    created_at = models.DateTimeField("created", auto_now_add=True)
    revoked_at = models.DateTimeField("revoked", null=True, editable=False)

    def __str__(self) -> str:
        return self.name


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Sign-in link for {self.user}"

    @classmethod
    def issue(cls, user: User, lifetime: timedelta = LINK_LIFETIME) -> str:
        """The address of a new link."""
        secret = secrets.token_urlsafe(32)
        cls.objects.filter(expires_at__lt=timezone.now()).delete()
        cls.objects.create(user=user, digest=hashed(secret), expires_at=timezone.now() + lifetime)
        # Not `reverse`, which would load every view into a command.
        return f"{settings.KIBITZER_URL}/sign-in/{secret}"

    @classmethod
    def usable(cls) -> "models.QuerySet[SignInLink]":
        return cls.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)

    def redeem(self) -> bool:
        """Ends this link, and those that were made for its user before it."""
        is_first = SignInLink.objects.filter(pk=self.pk).delete()[0]  # Of two requests, only one deletes it.
        SignInLink.objects.filter(user=self.user_id, pk__lt=self.pk).delete()
        return bool(is_first)


class SignInAttempt(models.Model):
    """A password attempt that has not succeeded. Kept in the database so that every web process counts it."""

    account = models.CharField(max_length=64, db_index=True)
    source = models.CharField(max_length=64, default="")  # A digest of the address that it came from.
    made_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"Attempt at {self.made_at}"


class Submission(models.Model):
    """A form or an API write that is being carried out, or has been. Sent again, it gets the same answer."""

    key = models.CharField(max_length=64, unique=True)
    request = models.CharField(max_length=64)  # A digest of what was sent.
    status = models.PositiveSmallIntegerField(null=True)  # Null while it is being carried out.
    answer = models.TextField(blank=True)  # The API's body, or the address that a form led to.
    made_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"Submission at {self.made_at}"
