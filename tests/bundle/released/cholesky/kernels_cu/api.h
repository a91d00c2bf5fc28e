#pragma once
void factor();
