name: zmem
version: 2.0.0
description: Local-first memory shared with your other coding agents.
kind: standalone
provides_hooks:
  - pre_tool_call
  - transform_tool_result
  - subagent_start
  - pre_llm_call
  - subagent_stop
  - pre_verify
  - on_session_end
