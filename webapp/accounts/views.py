from typing import Any

from django.contrib.auth import login
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_not_required
from django.contrib.messages.views import SuccessMessageMixin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.crypto import constant_time_compare

from webapp.accounts import services
from webapp.accounts.forms import AccountForm
from webapp.accounts.models import User


class SignIn(auth_views.LoginView):
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        needs_setup = not User.objects.exists()
        return super().get_context_data(needs_setup=needs_setup, **kwargs)


class ChangePassword(SuccessMessageMixin, auth_views.PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("projects")
    success_message = "Your password was changed."


@login_not_required
def setup(request: HttpRequest, token: str) -> HttpResponse:
    expected = services.setup_token()
    if expected is None:
        return redirect("sign-in")
    if not constant_time_compare(token, expected):
        raise Http404
    form = AccountForm(request.POST or None)
    if form.is_valid():
        login(request, services.save_account(form))
        return redirect("projects")
    return render(request, "accounts/setup.html", {"form": form})
