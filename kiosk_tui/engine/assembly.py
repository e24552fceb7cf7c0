"""Wiring the parts of one session together."""

import asyncio
from dataclasses import dataclass

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.allowance import Allowance
from kiosk_tui.engine.archive import Archive
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.compaction import Compactor
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.notes import git_state
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.planning import Planner, is_planning
from kiosk_tui.engine.rewinding import Rewinder
from kiosk_tui.engine.room import Room
from kiosk_tui.engine.session import Session
from kiosk_tui.engine.setup import Setup
from kiosk_tui.engine.toolbox import Toolbox
from kiosk_tui.model.catalogue import DEFAULT_EFFORT, DEFAULT_MODEL, find_model
from kiosk_tui.model.client import Client, child_environment
from kiosk_tui.permissions.policy import Policy
from kiosk_tui.permissions.rules import Rule
from kiosk_tui.project.instructions import Instructions
from kiosk_tui.project.settings import Settings
from kiosk_tui.store.checkpoints import Checkpoints
from kiosk_tui.store.folders import config_folder, data_folder, project_folder
from kiosk_tui.tools.catalogue import TOOLS
from kiosk_tui.tools.past import Compact, Recall
from kiosk_tui.tools.plan import EnterPlanMode, ExitPlanMode
from kiosk_tui.tools.search import ToolSearch


@dataclass(frozen=True)
class Shared:
    """What all the sessions of a run have in common."""

    options: Options
    settings: Settings
    client: Client
    allowance: Allowance
    checkpoints: Checkpoints
    flag_rules: tuple[Rule, ...]
    attended: bool  # someone is there to answer prompts


def assemble(shared: Shared, conversation: Conversation, mode: Mode) -> Session:
    options, settings, root = shared.options, shared.settings, shared.options.root
    output = project_folder(root) / "output"
    plan = project_folder(root) / "plans" / f"{conversation.journal.id}.md"
    policy = Policy(
        root=root,
        rules=shared.flag_rules + settings.rules,
        mode="plan" if is_planning(conversation) and not options.mode else mode,
        extra_folders=settings.extra_folders,
        free_reads=(output,),
        free_writes=(plan,),
        protected=(config_folder(), data_folder()),
    )
    gate = Gate(policy, conversation.emit, shared.attended)
    workspace = Workspace(
        root=root,
        cwd=root,
        spill_folder=output / conversation.journal.id,
        environment=child_environment(),
        may_read=gate.may_read,
        seen=conversation.seen,
        documents=shared.client.endpoint.anthropic,
    )
    instructions = Instructions(root, trusted=settings.trusted, may_read=gate.may_read)
    instructions.configure(settings)
    briefing = Briefing(conversation, instructions, root)
    asker = _asker(shared, conversation)
    compactor = Compactor(asker, briefing, gate)
    room = Room(asker, briefing, compactor, settings.autocompact)
    archive, planner = Archive(conversation, room), Planner(conversation, gate, plan)
    compactor.carriers.append(planner.carried)
    toolbox = Toolbox(conversation, gate, shared.client)
    toolbox.add(*(tool(workspace) for tool in TOOLS), Recall(workspace, archive), Compact(workspace, archive))
    toolbox.add(
        ToolSearch(workspace, toolbox), EnterPlanMode(workspace, planner), ExitPlanMode(workspace, planner)
    )
    rewinder = Rewinder(conversation, shared.checkpoints, root)
    return Session(
        options=options,
        conversation=conversation,
        gate=gate,
        briefing=briefing,
        asker=asker,
        runner=CallRunner(conversation, workspace, toolbox, gate, briefing, rewinder),
        room=room,
        setup=Setup(asker, toolbox, options, settings),
        toolbox=toolbox,
        planner=planner,
        rewinder=rewinder,
        git=asyncio.create_task(git_state(root, workspace.environment)),
    )


def _asker(shared: Shared, conversation: Conversation) -> Asker:
    """A resumed conversation keeps its model, and so its cache, unless a flag says otherwise."""
    options, settings, last = shared.options, shared.settings, conversation.ledger.choice
    model = find_model(
        options.model or (last and last.model) or settings.model or DEFAULT_MODEL, settings.context_window
    )
    return Asker(
        conversation,
        shared.client,
        shared.allowance,
        model,
        effort=options.effort or (last and last.effort) or settings.effort or DEFAULT_EFFORT,
        fast=bool(last and last.fast and model.fast and shared.client.endpoint.anthropic),
        cache_ttl=settings.cache_ttl,
    )
