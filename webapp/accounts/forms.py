from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.http import HttpRequest

from webapp.accounts.models import User
from webapp.accounts.throttling import PASSWORDS, RESETS

_EMAIL_HELP = "Optional. It is used only to reset a lost password."


class AccountForm(auth_forms.UserCreationForm):
    class Meta:
        model = User
        fields = ("username", "email")
        help_texts = {"email": _EMAIL_HELP}


class SignInForm(auth_forms.AuthenticationForm):
    request: HttpRequest

    def clean(self) -> dict[str, Any]:
        name = self.cleaned_data.get("username", "")
        PASSWORDS.count(self.request, name)
        cleaned = super().clean()
        if self.get_user() is not None:
            PASSWORDS.forgive(self.request, name)
        return cleaned


class _ForRequest(forms.Form):
    def __init__(self, *args: Any, request: HttpRequest, **options: Any) -> None:
        super().__init__(*args, **options)
        self.request = request

    def check_own_password(self, password: str) -> str:
        user = self.request.user
        PASSWORDS.count(self.request, user.get_username())
        if not user.check_password(password):
            raise forms.ValidationError("That is not your password.")
        PASSWORDS.forgive(self.request, user.get_username())
        return password


class ChangePasswordForm(_ForRequest, auth_forms.PasswordChangeForm):
    def clean_old_password(self) -> str:
        return self.check_own_password(self.cleaned_data["old_password"])


class EmailForm(_ForRequest):
    """Asks for the password, since whoever holds the address can reset it."""

    email = forms.EmailField(
        label="Email address", max_length=254, required=False, help_text=_EMAIL_HELP
    )
    password = forms.CharField(label="Your password", strip=False, widget=forms.PasswordInput)

    def clean_password(self) -> str:
        return self.check_own_password(self.cleaned_data["password"])


class ResetForm(_ForRequest, auth_forms.PasswordResetForm):
    def clean_email(self) -> str:
        RESETS.count(self.request, self.cleaned_data["email"])
        return self.cleaned_data["email"]
