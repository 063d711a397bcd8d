// Makes the Copy buttons work. The page is complete without it.
"use strict";
document.documentElement.classList.add("scripted");

async function copy(code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    return true;
  } catch {
    // Frames and plain HTTP have no clipboard API. If this fails too, the text stays selected.
    getSelection().selectAllChildren(code);
    return document.execCommand("copy");
  }
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest(".code button");
  if (!button) return;
  const status = document.getElementById("status");
  const copied = await copy(button.parentNode.querySelector("code"));
  button.firstChild.data = copied ? "Copied" : "Selected";
  status.textContent = copied ? "Copied" : "Selected: copy it with the keyboard";
  setTimeout(() => {
    button.firstChild.data = "Copy";
    status.textContent = "";
  }, 2000);
});
