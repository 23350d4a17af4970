from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_not_required
from django.contrib.messages.views import SuccessMessageMixin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.crypto import constant_time_compare

from webapp.accounts import forms, services
from webapp.accounts.authentication import person
from webapp.accounts.models import User
from webapp.accounts.throttling import address_of
from webapp.audit.services import record
from webapp.origins import public_origins


class SignIn(auth_views.LoginView):
    template_name = "accounts/sign_in.html"
    form_class = forms.SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        needs_setup = not User.objects.exists()
        return super().get_context_data(needs_setup=needs_setup, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        record(form.get_user(), None, "signed in", f"from {address_of(self.request)}")
        return super().form_valid(form)

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error("__all__", "throttled"):
            response.status_code = 429
        return response


class ChangePassword(SuccessMessageMixin, auth_views.PasswordChangeView):
    template_name = "accounts/password.html"
    form_class = forms.ChangePasswordForm
    success_url = reverse_lazy("projects")
    success_message = "Your password was changed."

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"request": self.request}

    def form_valid(self, form: Any) -> HttpResponse:
        record(form.user, None, "changed the password")
        return super().form_valid(form)


class Reset(SuccessMessageMixin, auth_views.PasswordResetConfirmView):
    template_name = "accounts/reset.html"
    success_url = reverse_lazy("sign-in")
    success_message = "Your password was changed. Sign in with the new one."

    def form_valid(self, form: Any) -> HttpResponse:
        record(form.user, None, "reset the password")
        return super().form_valid(form)


@login_not_required
def forgot(request: HttpRequest) -> HttpResponse:
    form = forms.ResetForm(request.POST or None, request=request)
    if settings.SENDS_MAIL and form.is_valid():
        origin = next(iter(public_origins()), None)
        form.save(
            domain_override=origin.netloc if origin else request.get_host(),
            use_https=bool(origin and origin.scheme == "https"),
            subject_template_name="accounts/reset_subject.txt",
            email_template_name="accounts/reset_mail.txt",
        )
        messages.success(request, "If an account has that address, a link is on its way.")
        return redirect("sign-in")
    context = {"form": form, "sends_mail": settings.SENDS_MAIL}
    return render(request, "accounts/forgot.html", context)


def account(request: HttpRequest) -> HttpResponse:
    user = person(request.user)
    form = forms.EmailForm(request.POST or None, request=request, initial={"email": user.email})
    if form.is_valid():
        services.set_email(user, form.cleaned_data["email"])
        messages.success(request, "Saved.")
        return redirect("account")
    events = services.recent_events(user)
    context = {"form": form, "tokens": user.tokens.order_by("id"), "events": events}
    return render(request, "accounts/account.html", context)


@login_not_required
def setup(request: HttpRequest, token: str) -> HttpResponse:
    expected = services.setup_token()
    if expected is None:
        return redirect("sign-in")
    if not constant_time_compare(token, expected):
        raise Http404
    form = forms.AccountForm(request.POST or None)
    if form.is_valid():
        login(request, services.save_account(form))
        return redirect("projects")
    return render(request, "accounts/setup.html", {"form": form})
