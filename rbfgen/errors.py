"""The errors that users see. Each message names the cause and the fix."""


class RbfgenError(Exception):
    exit_status = 2


class InputError(RbfgenError, ValueError):
    """Bad usage or bad input."""


class MissingTool(RbfgenError):
    """A compiler, an emulator or an optional package is not installed."""


class CheckFailed(RbfgenError):
    """The input was understood, but a verification, tolerance or budget was not met."""

    exit_status = 1


class TrainingWarning(UserWarning):
    """Something is wrong with the network that `fit` found, or with its data."""


class ScaleMismatch(CheckFailed):
    """A given scale cannot serve this model."""
