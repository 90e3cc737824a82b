"""Teams as AG-UI 1.0 agents. A resume is a new AG-UI run, so several may be one of ours."""
