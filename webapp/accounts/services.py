"""Making accounts. There is no default one."""

import secrets

from django.contrib.auth.forms import SetPasswordForm
from django.db import transaction
from django.db.models import QuerySet
from django.forms import BaseForm
from django.utils.crypto import salted_hmac

from webapp import locks
from webapp.accounts.forms import AccountForm
from webapp.accounts.models import ApiToken, User
from webapp.audit.models import Event
from webapp.audit.services import record
from webapp.errors import BadRequest, Conflict, NotFound
from webapp.projects.services import adopt_unowned_projects
from webapp.tokens import new_token

DEMO_USERNAME = "demo"
_EVENTS_SHOWN = 10


def setup_token() -> str | None:
    """The secret in the link that makes the first account; None once there is one."""
    if User.objects.filter(is_demo=False).exists():
        return None
    return salted_hmac("first account", "", algorithm="sha256").hexdigest()[:32]


@transaction.atomic
def save_account(form: AccountForm) -> User:
    """The first account is the server's admin."""
    locks.take("accounts")
    form.instance.is_staff = setup_token() is not None
    user: User = form.save()
    adopt_unowned_projects(user)
    return user


def create_user(username: str, password: str | None) -> User:
    """With None, it gets a password that nobody knows."""
    password = secrets.token_urlsafe(48) if password is None else password
    form = AccountForm({"username": username, "password1": password, "password2": password})
    check(form)
    return save_account(form)


def find_user(username: str) -> User:
    user = User.objects.filter(username__iexact=username).first()
    if user is None:
        raise NotFound(
            f"There is no account named {username}.",
            "Invite them, or make one on the server with `crossfix user create NAME`.",
        )
    return user


def set_password(user: User, password: str) -> None:
    form = SetPasswordForm(user, {"new_password1": password, "new_password2": password})
    check(form)
    form.save()


def set_email(user: User, email: str) -> None:
    user.email = email
    user.save(update_fields=["email"])
    record(user, None, "changed the email address", email)


def set_server_admin(user: User, is_admin: bool) -> None:
    user.is_staff = is_admin
    user.save(update_fields=["is_staff"])
    record(user, None, "became a server admin" if is_admin else "ceased to be a server admin")


def recent_events(user: User) -> QuerySet[Event]:
    return Event.objects.filter(user=user, project=None).order_by("-id")[:_EVENTS_SHOWN]


@transaction.atomic
def create_token(user: User, name: str) -> tuple[ApiToken, str]:
    secret, sha256 = new_token()
    record(user, None, "made a token", name)
    return user.tokens.create(name=name, sha256=sha256), secret


def only_user() -> User | None:
    """Who owns an import that names nobody. None leaves it to the first account."""
    users = list(User.objects.filter(is_demo=False)[:2])
    if len(users) > 1:
        raise BadRequest("There are several accounts.", "Name the project's owner with --user.")
    return users[0] if users else None


def renew_demo_account() -> tuple[User, str]:
    user, _ = User.objects.get_or_create(
        username__iexact=DEMO_USERNAME, defaults={"username": DEMO_USERNAME, "is_demo": True}
    )
    if not user.is_demo:
        raise Conflict(
            f"Somebody already has the account name {DEMO_USERNAME}.",
            "Run the demo with CROSSFIX_DATA set to a new folder.",
        )
    password = secrets.token_hex(8)
    user.set_password(password)
    # Whoever reads the password has the data folder, and could make an admin anyway.
    user.is_staff = True
    user.save()
    return user, password


def check(form: BaseForm) -> None:
    if not form.is_valid():
        problems = dict.fromkeys(str(text) for texts in form.errors.values() for text in texts)
        raise BadRequest(" ".join(problems), "Nothing was changed. Try again.")
