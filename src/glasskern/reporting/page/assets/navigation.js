// The list of terms, and what keeps the page within reach of a keyboard and a printer.
(() => {
  const [contents, search, found] = ["contents", "search", "found"].map((id) => document.getElementById(id));
  const wide = matchMedia("(min-width: 64rem)");

  for (const heading of document.querySelectorAll("main > section > h2, #scores > h2")) {
    const link = Object.assign(document.createElement("a"), { href: `#${heading.parentElement.id}` });
    link.append(heading.textContent);
    document.getElementById("sections").appendChild(document.createElement("li")).append(link);
  }

  // On a narrow screen the list would cover the page, so it closes once it has served.
  const settle = () => (contents.open = wide.matches);
  settle();
  wide.addEventListener("change", settle);
  contents.parentElement.classList.add("live");
  contents.addEventListener("click", (event) => event.target.closest("a") && settle());
  contents.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget && !contents.contains(relatedTarget)) settle();
  });
  contents.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape" || wide.matches) return;
    settle();
    contents.firstElementChild.focus();
  });

  // Searching takes no notice of case or accents, and each word may stand anywhere.
  const plain = (text) => text.normalize("NFD").replace(/\p{Diacritic}/gu, "").toLowerCase();
  const lines = [...document.querySelectorAll("#terms li")];
  function filter() {
    const words = plain(search.value).split(/\s+/).filter(Boolean);
    for (const line of lines) line.hidden = !words.every((word) => plain(line.textContent).includes(word));
    for (const group of document.querySelectorAll("#terms > div")) {
      group.hidden = !group.querySelector("li:not([hidden])");
    }
    found.textContent = words.length ? `${lines.filter((line) => !line.hidden).length} of ${lines.length} match` : "";
  }
  search.addEventListener("input", filter);
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const exact = lines.find((line) => plain(line.textContent) === plain(search.value).trim());
    (exact ?? lines.find((line) => !line.hidden))?.firstElementChild.click();
  });
  document.getElementById("finding").hidden = false;

  // Not every browser unfolds the card that a link leads to.
  document.addEventListener("click", ({ target }) => {
    const card = document.getElementById(target.closest("a")?.hash.slice(1));
    card?.closest(".weaker")?.setAttribute("open", "");
  });

  function markCurrent() {
    for (const link of contents.querySelectorAll("a")) {
      if (link.hash === location.hash) link.setAttribute("aria-current", "location");
      else link.removeAttribute("aria-current");
    }
  }
  window.addEventListener("hashchange", markCurrent);
  markCurrent();

  // A link or the focus must not land under the bar that sticks to the top.
  const bars = [contents.firstElementChild, document.getElementById("readings")];
  function measureBars() {
    const height = bars[wide.matches ? 1 : 0]?.offsetHeight ?? 0;
    document.documentElement.style.setProperty("--covered", `${height}px`);
  }
  const barSizes = new ResizeObserver(measureBars);
  for (const bar of bars.filter(Boolean)) barSizes.observe(bar);
  measureBars();

  // A table that is too wide scrolls by itself, and then the keyboard must be able to reach it.
  const boxSizes = new ResizeObserver((changes) => {
    for (const { target } of changes) {
      const box = target.closest(".scroll, #answer");
      if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.tabIndex = 0;
      else box.removeAttribute("tabindex");
    }
  });
  for (const each of document.querySelectorAll(".scroll, .scroll > table, #answer")) boxSizes.observe(each);

  // print.css opens the tables where a browser lets it. This does so in the others.
  let closed = [];
  window.addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("main details:not([open])")];
    for (const each of closed) each.open = true;
  });
  window.addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)));
})();
