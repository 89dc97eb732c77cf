"""The sculptor as middleware for another agent."""

from .hooks import SculptMiddleware as SculptMiddleware
