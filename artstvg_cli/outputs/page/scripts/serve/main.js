// Keeping the page up to date. It polls, since a stream for each tab would use up the few
// connections that a browser allows to one server.
const BUSY_POLL_MS = 200, IDLE_POLL_MS = 800;
let server = {}, wake = () => {}, isPollWanted = false;

function pollSoon() {
  isPollWanted = true;  // one that is under way may have asked too early
  wake();
}

addEventListener("focus", pollSoon);

async function poll() {
  const before = server.revisions ?? {}, status = await get("/api/status"), { revisions } = status;
  const videos = revisions.videos !== before.videos && await get("/api/videos");
  if (revisions.searches !== before.searches) search.past = (await get("/api/searches")).searches;
  server = status;
  if (!review.store) {
    startReview(Object.assign(serverStore, { name: `artstvg ${status.review}` }));
    if (location.hash && !search.id) await openFromAddress();
    openSteps(search.id);
  }
  if (videos) {
    Object.assign(library, videos);
    drawCameras();
    const first = library.videos.find(isPlayable);
    if (first && !player.event) footage.watch(first, 0);
  }
  showIndexing(server);
  showFiles(server.indexing);
  showReading();
  await refreshSearch();
  await refreshVisits();
  showProgress();
  if (revisions.review !== serverStore.revision && !review.isSaving) await loadReview();
}

(async function keepPolling() {
  if (!location.hash) $("#query").focus();
  for (;;) {
    isPollWanted = false;
    try {
      await poll();
      setAlert("server");
    } catch (error) {
      setAlert("server", `This page is out of date: ${error.message}.`);
    }
    const isBusy = ["waiting", "searching"].includes(search.latest?.state);
    await new Promise(resolve => setTimeout(wake = resolve, isPollWanted ? 0 : isBusy ? BUSY_POLL_MS : IDLE_POLL_MS));
  }
})();
