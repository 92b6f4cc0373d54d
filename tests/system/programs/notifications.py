"""A desktop's notification server. It prints each notification, and presses the button "run"."""

import json

import dbus
import dbus.service
from dbus.mainloop.glib import DBusGMainLoop
from gi.repository import GLib

NAME = "org.freedesktop.Notifications"
CLOSED_BY_A_CALL = 3


class Server(dbus.service.Object):
    @dbus.service.method(NAME, out_signature="ssss")
    def GetServerInformation(self):
        return "test", "astbox", "1", "1.2"

    @dbus.service.method(NAME, out_signature="as")
    def GetCapabilities(self):
        return ["actions", "body", "body-markup"]

    @dbus.service.method(NAME, in_signature="susssasa{sv}i", out_signature="u")
    def Notify(self, _app, _replaces, _icon, _summary, body, actions, _hints, _timeout):
        print(json.dumps({"body": body, "buttons": actions[::2]}), flush=True)
        if "run" in actions:
            GLib.idle_add(self.ActionInvoked, 1, "run")
        return 1

    @dbus.service.method(NAME, in_signature="u")
    def CloseNotification(self, number):
        print(json.dumps("closed"), flush=True)
        self.NotificationClosed(number, CLOSED_BY_A_CALL)

    @dbus.service.signal(NAME, signature="uu")
    def NotificationClosed(self, number, reason):
        pass

    @dbus.service.signal(NAME, signature="us")
    def ActionInvoked(self, number, action):
        pass


DBusGMainLoop(set_as_default=True)
name = dbus.service.BusName(NAME, dbus.SessionBus())
server = Server(name, "/org/freedesktop/Notifications")
print("ready", flush=True)
GLib.MainLoop().run()
