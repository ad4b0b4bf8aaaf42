from django.db import models


class Notice(models.Model):
    """Something that the webhook has been told, or is to be. Its row keeps two processes from both sending it."""

    occasion = models.CharField(max_length=200, unique=True)
    tries = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(null=True)  # Null once it has been sent.

    def __str__(self) -> str:
        return self.occasion
