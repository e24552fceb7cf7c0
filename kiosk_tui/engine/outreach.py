"""Wiring for the tools that face the web and the user."""

from kiosk_tui.contracts.tool import Tool, Workspace
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.tools.artifact import Artifact
from kiosk_tui.tools.checklist import TaskCreate, TaskGet, TaskList, TaskUpdate
from kiosk_tui.tools.user import AskUserQuestion, PushNotification
from kiosk_tui.tools.web import WebFetch, WebSearch


def outreach_tools(workspace: Workspace, asker: Asker, hooking: Hooking, attended: bool) -> list[Tool]:
    conversation = asker.conversation
    tools = [Artifact(workspace), WebFetch(workspace, asker.apart), WebSearch(workspace, asker.apart)]
    tools += [
        tool(workspace, conversation.checklist, conversation.record, hooking.fire)
        for tool in (TaskCreate, TaskGet, TaskList, TaskUpdate)
    ]
    if not hooking.agent:  # a subagent speaks only to its parent
        tools += [PushNotification(workspace, conversation.emit)]
        tools += [AskUserQuestion(workspace, conversation.emit)] * attended
    return tools
