// Shows the `data-tip` of whatever is under the pointer, inside the window.
const tip = document.getElementById("tip");
function follow(event) {
  const text = event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const { clientWidth, clientHeight } = document.documentElement;
  const below = event.clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${below + tip.offsetHeight < clientHeight ? below : event.clientY - tip.offsetHeight - 10}px`;
}
addEventListener("pointermove", follow);
addEventListener("pointerdown", follow);
addEventListener("wheel", () => (tip.hidden = true), { passive: true });
