// Shows the `data-tip` of the part of a chart or a map that is under the pointer, or chosen by keyboard.
const tip = document.getElementById("tip");
let shown = null;
let shownAtScroll = 0;

function hide() {
  shown?.classList.remove("shown");
  shown = null;
  tip.hidden = true;
}

// Keeps the tip near a point, and inside the window.
function show(part, x, y) {
  if (part !== shown) {
    hide();
    shown = part;
    part.classList.add("shown");
    tip.textContent = part.dataset.tip;
    tip.hidden = false;
  }
  shownAtScroll = scrollY;
  const { clientWidth, clientHeight } = document.documentElement;
  tip.style.left = `${Math.max(0, Math.min(x + 14, clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${y + 18 + tip.offsetHeight < clientHeight ? y + 18 : y - tip.offsetHeight - 10}px`;
}

function follow(event) {
  const part = event.target.closest?.("[data-tip]");
  if (part) show(part, event.clientX, event.clientY);
  else hide();
}
addEventListener("pointermove", follow);
addEventListener("pointerdown", follow);
addEventListener("keydown", (event) => event.key === "Escape" && hide());
addEventListener("resize", hide);
// The scroll that brings a chart into view is reported after its tip is up, and must leave it there.
addEventListener("scroll", () => scrollY !== shownAtScroll && hide());

for (const figure of document.querySelectorAll(".chart, .map")) {
  const parts = figure.querySelectorAll("[data-tip]");
  let chosen = 0;
  const choose = (index) => {
    chosen = Math.max(0, Math.min(index, parts.length - 1));
    figure.scrollIntoView({ block: "nearest" });
    const area = parts[chosen].getBoundingClientRect();
    show(parts[chosen], area.right, area.bottom - 12);
  };
  figure.addEventListener("focus", () => figure.matches(":focus-visible") && choose(chosen));
  figure.addEventListener("blur", () => figure.contains(shown) && hide());
  figure.addEventListener("keydown", (event) => {
    const stride = event.shiftKey ? 10 : 1;
    const index = { ArrowLeft: chosen - stride, ArrowRight: chosen + stride, Home: 0, End: Infinity }[event.key];
    if (index === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    choose(index);
  });
}
