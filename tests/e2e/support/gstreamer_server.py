"""GStreamer's RTSP server on loopback, for the system's Python, which has its bindings.

Takes a JSON object of paths and their pipelines, and prints its port. Paths that start with
`/locked` need the digest login viewer:secret.
"""

import json
import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402


def token(role):
    made = GstRtspServer.RTSPToken()
    made.set_string("media.factory.role", role)
    return made


Gst.init(None)
auth = GstRtspServer.RTSPAuth()
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
auth.set_default_token(token("anyone"))
auth.add_digest("viewer", "secret", token("viewer"))
server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
server.set_auth(auth)
for path, pipeline in json.loads(sys.argv[1]).items():
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(f"( {pipeline} name=pay0 )")
    permissions = GstRtspServer.RTSPPermissions()
    for role in ("anyone", "viewer"):
        allowed = role == "viewer" or not path.startswith("/locked")
        permissions.add_permission_for_role(role, "media.factory.access", True)
        permissions.add_permission_for_role(role, "media.factory.construct", allowed)
    factory.set_permissions(permissions)
    server.get_mount_points().add_factory(path, factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
