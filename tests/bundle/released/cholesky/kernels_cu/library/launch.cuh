#pragma once
void launch(int stream = 0);
