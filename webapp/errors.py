"""What the web app refuses, in the engine's error shape."""

from localization.errors import CrossfixError, ServerUnreachable


class BadRequest(CrossfixError):
    code = 4100


class NotSignedIn(CrossfixError):
    code = 4101


class Forbidden(CrossfixError):
    code = 4103


class NotFound(CrossfixError):
    code = 4104


class Conflict(CrossfixError):
    code = 4109


class TooLarge(CrossfixError):
    code = 4113


class TooFast(CrossfixError):
    code = 4129


class AttemptsSpent(CrossfixError):
    code = 5003


class Unavailable(CrossfixError):
    code = ServerUnreachable.code
