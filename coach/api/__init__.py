from ninja import Router

from coach.api import events, log

router = Router(tags=["coach"])
router.add_router("", events.router)
router.add_router("", log.router)
