"""The built-in tools of one session, each with the part of the engine that it calls."""

from kiosk_tui.contracts.tool import Tool
from kiosk_tui.engine.archive import Archive
from kiosk_tui.engine.post import Post
from kiosk_tui.engine.session import Session
from kiosk_tui.tools.agent import Agent
from kiosk_tui.tools.catalogue import TOOLS
from kiosk_tui.tools.checklist import TaskCreate, TaskGet, TaskList, TaskUpdate
from kiosk_tui.tools.messages import ListAgents, SendMessage
from kiosk_tui.tools.past import Compact, Recall
from kiosk_tui.tools.plan import EnterPlanMode, ExitPlanMode
from kiosk_tui.tools.search import ToolSearch
from kiosk_tui.tools.skill import Skill
from kiosk_tui.tools.user import AskUserQuestion, PushNotification
from kiosk_tui.tools.web import WebFetch, WebSearch
from kiosk_tui.tools.workflow import Workflow
from kiosk_tui.tools.worktree import EnterWorktree, ExitWorktree

# Those that can have an obstacle, for `kiosk doctor`.
CHECKED: tuple[type[Tool], ...] = (*TOOLS, EnterWorktree, ExitWorktree, WebSearch)


def equipment(session: Session, delegates: bool, attended: bool) -> list[Tool]:
    workspace, conversation, leads = session.runner.workspace, session.conversation, not session.hooking.agent
    archive, post = Archive(conversation, session.room), Post(lambda: session)
    tools = [
        *(tool(workspace) for tool in TOOLS),
        *(tool(workspace, archive) for tool in (Compact, Recall)),
        *(tool(workspace, post, leads) for tool in (ListAgents, SendMessage)),
        WebFetch(workspace, session.asker.apart, session.toolbox.exceeded_by),
        WebSearch(workspace, session.asker.apart),
        *(
            tool(workspace, conversation.checklist, conversation.record, session.hooking.fire)
            for tool in (TaskCreate, TaskGet, TaskList, TaskUpdate)
        ),
        ToolSearch(workspace, session.toolbox),
        Skill(workspace, session.inbox.skills),
        *[Agent(workspace, session.subagents)] * delegates,
    ]
    if leads:  # a subagent speaks only to its parent, and stays where it was put
        tools += [
            *(tool(workspace, session.planner) for tool in (EnterPlanMode, ExitPlanMode)),
            *(tool(workspace, session.worktrees) for tool in (EnterWorktree, ExitWorktree)),
            Workflow(workspace, session.subagents),
            PushNotification(workspace, conversation.emit),
            *[AskUserQuestion(workspace, session.gate.show)] * attended,
        ]
    return tools
