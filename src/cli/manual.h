/* The man page and shell completion, from the table of commands, on standard output. */
#pragma once

void manual_print_page(void);
void manual_print_bash(void);
void manual_print_zsh(void);
