"""The Django admin: problems, problem sets, users and tokens."""

from django.contrib.auth.models import User

from experiments.access.models import Token
from experiments.admin.people import TokenAdmin, UserAdmin
from experiments.admin.problem_sets import ProblemSetAdmin
from experiments.admin.problems import ProblemAdmin
from experiments.admin.shell import Site
from experiments.models import Problem, ProblemSet

site = Site()
site.register(Problem, ProblemAdmin)
site.register(ProblemSet, ProblemSetAdmin)
site.register(User, UserAdmin)
site.register(Token, TokenAdmin)
