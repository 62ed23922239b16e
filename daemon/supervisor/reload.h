/* Puts changed settings in force, all of them or none, without dropping a client. */
#pragma once

void hgd_reload(void);
