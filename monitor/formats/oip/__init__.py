"""Open Inference Protocol (v2) JSON, with requests on one topic and responses on another."""

from monitor.formats.oip.format import OipFormat

__all__ = ["OipFormat"]
