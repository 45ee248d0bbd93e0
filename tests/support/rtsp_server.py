"""GStreamer's RTSP server, on loopback. Run by the system's Python: rtsp_server.py VIDEO PORT."""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

Gst.init(None)
server, factory = GstRtspServer.RTSPServer(), GstRtspServer.RTSPMediaFactory()
server.set_address("127.0.0.1")
server.set_service(sys.argv[2])
# In one piece, so that it knows no length and passes for a camera.
source = f'multifilesrc location="{sys.argv[1]}" num-buffers=1'
factory.set_launch(f"( {source} ! matroskademux ! rtph264pay name=pay0 pt=96 )")
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
role = GstRtspServer.RTSPToken.new()
role.set_string("media.factory.role", "user")
auth, permissions = GstRtspServer.RTSPAuth(), GstRtspServer.RTSPPermissions()
auth.add_basic(GstRtspServer.RTSPAuth.make_basic("admin", "a[Secr3t]@#/"), role)
for allowed in ("media.factory.access", "media.factory.construct"):
    permissions.add_permission_for_role("user", allowed, True)
factory.set_permissions(permissions)
server.set_auth(auth)
server.get_mount_points().add_factory("/main", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
