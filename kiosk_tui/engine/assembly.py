"""Wiring the parts of one session together."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.events import WorkChanged
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.contracts.work import Work
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.background import Background, Board
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.compaction import Compactor
from kiosk_tui.engine.configuration import Configuration
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.equipment import equipment
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.engine.inbox import Inbox
from kiosk_tui.engine.mentions import Mentions
from kiosk_tui.engine.notes import git_state
from kiosk_tui.engine.planning import Planner, is_planning, plan_file
from kiosk_tui.engine.rewinding import Rewinder
from kiosk_tui.engine.room import Room
from kiosk_tui.engine.session import Session
from kiosk_tui.engine.setup import Setup
from kiosk_tui.engine.skills import Skills
from kiosk_tui.engine.standing import Standing
from kiosk_tui.engine.subagents import MAX_DEPTH, Subagents
from kiosk_tui.engine.toolbox import Toolbox
from kiosk_tui.engine.worktrees import Worktrees
from kiosk_tui.integrations.hooks import Hooks
from kiosk_tui.model.catalogue import DEFAULT_EFFORT, DEFAULT_MODEL, find_model
from kiosk_tui.model.client import child_environment
from kiosk_tui.permissions.copies import seen_from
from kiosk_tui.permissions.policy import Policy
from kiosk_tui.project.agents import AgentFile
from kiosk_tui.project.instructions import Instructions
from kiosk_tui.project.memory import agent_memory, memory_folder
from kiosk_tui.project.scripts import scripts
from kiosk_tui.store.folders import config_folder, data_folder, project_folder
from kiosk_tui.tools.diagnostics import Diagnostics
from kiosk_tui.tools.mcp import mcp_tools

SERVER_PATIENCE = 5  # seconds that ToolSearch waits for a server that is still connecting


@dataclass(frozen=True)
class Role:
    """What makes a session a subagent's."""

    agent: AgentFile
    parent: Session
    depth: int
    work: Work


def assemble(
    configuration: Configuration, conversation: Conversation, mode: Mode, role: Role | None = None
) -> Session:
    options, settings, root = configuration.options, configuration.settings, configuration.options.root
    mode = "plan" if is_planning(conversation) and not options.mode else mode
    if role:
        gate = role.parent.gate.branch(role.agent.mode, agent_memory(role.agent, settings, root))
    else:
        gate = Gate(Policy(root, mode=mode), conversation.emit, configuration.attended)
    workspace: Workspace = Workspace(
        root=root,
        cwd=root,
        spill_folder=project_folder(root) / "output" / conversation.journal.id,
        environment=dict(role.parent.runner.workspace.environment) if role else {},
        may_read=gate.may_read,
        seen=conversation.seen,
        documents=configuration.client.endpoint.documents,
        policy=lambda: seen_from(workspace.root, gate.policy),
        anthropic=configuration.client.endpoint.anthropic,
        setting=lambda name: configuration.settings.values.get(name),
        languages=configuration.languages,
    )
    workspace.diagnose = Diagnostics(workspace, configuration.languages).after_edit
    board = role.parent.background.board if role else Board(lambda: conversation.emit(WorkChanged()))
    workspace.background = background = Background(
        board, role.work if role else None, lasts=configuration.attended and not role
    )
    agent = role.agent if role else None
    asker = _asker(configuration, conversation, role)
    hooking = _hooking(conversation, workspace, gate, asker, role)
    gate.announce = hooking.announce
    servers = role.parent.inbox.servers.branch() if role else configuration.servers
    instructions = Instructions(root, trusted=settings.trusted, may_read=gate.may_read)
    briefing = Briefing(
        conversation, instructions, root, hooking, silent=bool(agent and agent.omit_instructions)
    )
    compactor = Compactor(asker, briefing, gate, hooking)
    room = Room(asker, briefing, compactor)
    planner = Planner(conversation, gate, plan_file(root, conversation), leads=not role)
    toolbox = Toolbox(
        conversation, gate, configuration.client, (*role.parent.toolbox.agents, role.agent) if role else ()
    )
    toolbox.arriving = partial(configuration.servers.settled, SERVER_PATIENCE)
    setup = Setup(asker, toolbox, options, settings, agent)
    rewinder = Rewinder(conversation, configuration.checkpoints_at(root), root)
    rewinder.changed = configuration.languages.changed
    runner = CallRunner(conversation, workspace, toolbox, gate, hooking, briefing, rewinder)
    runner.only_reads = bool(role and (role.agent.mode == "plan" or role.parent.runner.only_reads))
    inherited = role.parent.worktrees.current if role else None
    worktrees = Worktrees(configuration, runner, background, inherited, bool(agent and agent.isolation))

    depth = role.depth if role else 0
    subagents = Subagents(
        configuration,
        conversation,
        background,
        hooking,
        lambda child, kind, work: assemble(configuration, child, mode, Role(kind, session, depth + 1, work)),
    )
    mentions = Mentions(conversation, workspace, gate, servers)
    skills = Skills(
        configuration, runner, briefing, setup, mentions, subagents.fork if depth < MAX_DEPTH else None
    )
    compactor.carriers += [planner.carried, skills.carried, conversation.checklist.carried]
    standing = Standing(conversation, configuration, gate, toolbox, setup, planner, skills, servers)
    inbox = Inbox(
        conversation, briefing, standing, hooking, gate, room, skills, mentions, servers, background, runner
    )
    session = Session(
        options=replace(options, max_turns=role.agent.max_turns) if role else options,
        conversation=conversation,
        gate=gate,
        hooking=hooking,
        briefing=briefing,
        inbox=inbox,
        asker=asker,
        runner=runner,
        room=room,
        setup=setup,
        toolbox=toolbox,
        planner=planner,
        rewinder=rewinder,
        background=background,
        subagents=subagents,
        worktrees=worktrees,
        git=role.parent.git
        if role
        else asyncio.create_task(git_state(root, child_environment(), settings.git_trusted)),
    )
    background.arrived, background.around = session.wake, rewinder.beyond
    configure(session, configuration)
    toolbox.add(*equipment(session, delegates=depth < MAX_DEPTH, attended=configuration.attended))
    return session


def configure(session: Session, configuration: Configuration) -> None:
    """Bring a session into line with the settings and the MCP servers, at its start and whenever they change."""
    settings, root, workspace = configuration.settings, configuration.options.root, session.runner.workspace
    if not session.hooking.agent:
        memory = memory_folder(settings, root)
        skills = {
            skill.path.parent
            for skill in settings.extensions.skills
            if skill.path.name.lower() == "skill.md" and not skill.project
        }
        policy = Policy(
            root=root,
            rules=configuration.rules,
            extra_folders=configuration.options.extra_folders + settings.extra_folders,
            free_reads=(project_folder(root) / "output", *skills),
            free_writes=(session.planner.path, *filter(None, [memory])),
            sandbox=settings.sandbox,
            protected=(config_folder(), data_folder()),
            scripts=scripts(settings, root),
            agreed=None if settings.blanket_trust else settings.agreed,
            modes=settings.modes,
        )
        session.gate.set_policy(policy)
        session.hooking.hooks.configured = settings.extensions.hooks
        session.runner.follow(child_environment())
    session.briefing.instructions.configure(settings)
    session.toolbox.check_obstacles()
    session.toolbox.borrow(mcp_tools(session.inbox.servers, workspace))
    session.room.wanted, session.asker.cache_ttl = settings.autocompact, settings.cache_ttl


def _asker(configuration: Configuration, conversation: Conversation, role: Role | None) -> Asker:
    """A resumed conversation keeps its model, and so its cache, unless a flag says otherwise."""
    options, settings, last = configuration.options, configuration.settings, conversation.ledger.choice
    name = options.model or (last and last.model) or settings.model or DEFAULT_MODEL
    effort = options.effort or (last and last.effort) or settings.effort or DEFAULT_EFFORT
    model, client = find_model(name, settings.context_window), configuration.client
    if role:
        parent = role.parent.asker
        named = role.agent.model and parent.model.is_claude  # a local server has only its own model
        model = find_model(role.agent.model or "", settings.context_window) if named else parent.model
        effort = role.agent.effort or parent.effort
    fast = bool(last and last.fast and model.fast and client.endpoint.anthropic)
    return Asker(conversation, client, configuration.allowance, model, effort, fast)


def _hooking(
    conversation: Conversation, workspace: Workspace, gate: Gate, asker: Asker, role: Role | None
) -> Hooking:
    if role:
        agent = {"agent_id": conversation.journal.id, "agent_type": role.agent.name}
        agent["agent_transcript_path"] = str(conversation.journal.path)
        return Hooking(role.parent.hooking.hooks, conversation, agent, f"{role.work.id} ({role.agent.name})")

    def common() -> Json:
        return {
            "session_id": conversation.journal.id,
            "transcript_path": str(conversation.journal.path),
            "cwd": str(workspace.cwd),
            "permission_mode": gate.policy.mode,
            "effort": {"level": asker.effort},
        }

    hooks = Hooks(
        workspace.root,
        workspace.environment,
        common,
        asker.consult,
        conversation.tell,
        workspace.spill_folder,
    )
    return Hooking(hooks, conversation)
